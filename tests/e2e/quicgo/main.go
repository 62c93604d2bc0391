// Command quicgo posts standard input to a URL over HTTP/3, and copies the answer to standard output.
// It names the negotiated suite on standard error. quic-go updates its keys by itself after 100 packets.
package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func newSocket() *quic.Transport {
	return &quic.Transport{Conn: must(net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))}
}

// migrate validates a path from a new socket, and moves the connection there.
func migrate(ctx context.Context, connection *quic.Conn) {
	path := must(connection.AddPath(newSocket()))
	check(path.Probe(ctx))
	check(path.Switch())
}

func main() {
	ca := flag.String("ca", "", "the PEM file to trust")
	migrates := flag.Bool("migrate", false, "move to another socket once the answer has begun")
	flag.Parse()
	log.SetFlags(0)

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	body := bytes.NewReader(must(io.ReadAll(os.Stdin)))
	request := must(http.NewRequestWithContext(ctx, "POST", flag.Arg(0), body))
	config := &tls.Config{
		RootCAs:    x509.NewCertPool(),
		ServerName: request.URL.Hostname(),
		NextProtos: []string{http3.NextProtoH3},
	}
	config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(*ca)))

	server := must(net.ResolveUDPAddr("udp4", request.URL.Host))
	connection := must(newSocket().Dial(ctx, server, config, &quic.Config{HandshakeIdleTimeout: 20 * time.Second}))
	response := must((&http3.Transport{}).NewClientConn(connection).RoundTrip(request))
	if response.StatusCode != http.StatusOK {
		log.Fatal(response.Status)
	}
	if *migrates {
		migrate(ctx, connection)
	}
	must(io.Copy(os.Stdout, response.Body))
	check(connection.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), ""))
	log.Print(tls.CipherSuiteName(connection.ConnectionState().TLS.CipherSuite))
}
