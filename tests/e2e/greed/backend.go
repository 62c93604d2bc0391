package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/h2c"
)

const hugeSize = 1 << 30

var zeros = make([]byte, 16<<10)

// writeHuge returns when the writer fails or has taken hugeSize bytes. It pauses, because at
// loopback's speed the kernel would grow each of the proxy's receive buffers past a megabyte.
func writeHuge(writer io.Writer) {
	for sent := 0; sent < hugeSize; sent += len(zeros) {
		if _, err := writer.Write(zeros); err != nil {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func answer(response http.ResponseWriter, request *http.Request) {
	switch request.URL.Path {
	case "/huge":
		response.Header().Set("Content-Length", fmt.Sprint(hugeSize))
		writeHuge(response)
	case "/hang": // Neither reads an upload nor answers.
		<-request.Context().Done()
	default:
		_, _ = io.Copy(io.Discard, request.Body)
		fmt.Fprint(response, "served")
	}
}

func serveBackend() {
	listener, err := (&net.ListenConfig{Control: narrow}).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	log.Fatal(http.Serve(listener, h2c.NewHandler(http.HandlerFunc(answer), &http2.Server{})))
}
