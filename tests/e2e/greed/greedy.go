package main

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// A habit holds on to what it can through one connection, and returns when it is thrown out.
type habit func(*visit)

type visit struct {
	socket    net.Conn
	returning bool
	turns     <-chan time.Time // Shared by all, so that coming back has one bounded rate.
	settled   func()           // Says that the habit has asked for all that it wants.
}

// A big head repeats one field, up to a little under the 64 KiB that servers commonly allow.
const bigHeadFields = 16

var bigValue = strings.Repeat("v", 3500)

func habitNamed(name string) habit {
	habits := map[string]habit{
		"hello":           sendHello(1),
		"half-hello":      sendHello(0.5),
		"idle":            overHTTP1(idle),
		"download":        overHTTP1(stallDownload),
		"upload":          overHTTP1(stallUpload),
		"wait":            overHTTP1(waitForAnswer),
		"unfinished-head": overHTTP1(leaveHeadUnfinished),
	}
	if *streams > 0 {
		habits = map[string]habit{
			"download": streamRequest{method: "GET", path: "/huge"}.hold,
			"upload":   streamRequest{method: "POST", path: "/hang"}.hold,
			"wait":     streamRequest{method: "GET", path: "/hang"}.hold,
			"big-head": streamRequest{method: "GET", path: "/hang", bigFields: bigHeadFields}.hold,
		}
	}
	if habits[name] == nil {
		log.Fatalf("there is no habit %q with %d streams", name, *streams)
	}
	return habits[name]
}

func press(hold habit) {
	turns := time.Tick(time.Second / time.Duration(*rate))
	var unsettled sync.WaitGroup
	for index := 0; index < *connections; index++ {
		unsettled.Add(1)
		var once sync.Once
		settled := func() { once.Do(unsettled.Done) }
		time.AfterFunc(patience, settled) // A proxy may stop reading before it has been asked for everything.
		dialer := net.Dialer{LocalAddr: source(index), Timeout: patience, Control: narrow}
		go func() {
			for returning := false; ; returning = true {
				if socket, err := dialer.Dial("tcp", proxyAddress()); err == nil {
					_ = socket.(*net.TCPConn).SetLinger(0) // Leaves no port in TIME_WAIT.
					hold(&visit{socket, returning, turns, settled})
					socket.Close()
				}
				settled()
				<-turns
			}
		}()
		time.Sleep(200 * time.Microsecond) // A burst would only overflow the listener's backlog.
	}
	unsettled.Wait()
	fmt.Println("pressing")
}

func (v *visit) handshake(protocol string) (*tls.Conn, error) {
	connection := tls.Client(v.socket, tlsConfig(protocol))
	_ = connection.SetDeadline(time.Now().Add(patience))
	defer connection.SetDeadline(time.Time{})
	return connection, connection.Handshake()
}

// sendHello sends that share of a ClientHello, and then nothing.
func sendHello(share float64) habit {
	client, server := net.Pipe()
	defer server.Close()
	go tls.Client(client, tlsConfig("http/1.1")).Handshake()
	hello := make([]byte, 16<<10)
	size, _ := server.Read(hello)
	return func(v *visit) {
		_, _ = v.socket.Write(hello[:int(share*float64(size))])
		v.settled()
		_, _ = io.Copy(io.Discard, v.socket)
	}
}

func overHTTP1(hold func(net.Conn)) habit {
	return func(v *visit) {
		if connection, err := v.handshake("http/1.1"); err == nil {
			v.settled()
			hold(connection)
		}
	}
}

func startHead(connection net.Conn, method, path, rest string) {
	fmt.Fprintf(connection, "%s %s HTTP/1.1\r\nHost: localhost\r\n%s", method, path, rest)
}

// readsSuccess waits for a response's head.
func readsSuccess(connection net.Conn) bool {
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	return err == nil && response.StatusCode == http.StatusOK
}

func idle(connection net.Conn) {
	startHead(connection, "GET", "/", "\r\n")
	if readsSuccess(connection) {
		_, _ = io.Copy(io.Discard, connection)
	}
}

func stallDownload(connection net.Conn) {
	startHead(connection, "GET", "/huge", "\r\n")
	// A close waits behind the unread data, so only a write shows it. Servers skip empty lines.
	for open := readsSuccess(connection); open; {
		time.Sleep(time.Second)
		_, err := io.WriteString(connection, "\r\n")
		open = err == nil
	}
}

func stallUpload(connection net.Conn) {
	startHead(connection, "POST", "/hang", fmt.Sprintf("Content-Length: %d\r\n\r\n", hugeSize))
	go writeHuge(connection)
	readsSuccess(connection)
}

func waitForAnswer(connection net.Conn) {
	startHead(connection, "GET", "/hang", "\r\n")
	readsSuccess(connection)
}

func leaveHeadUnfinished(connection net.Conn) {
	startHead(connection, "GET", "/", strings.Repeat("X-Big: "+bigValue+"\r\n", bigHeadFields))
	readsSuccess(connection)
}
