// Command ech gets a URL from 127.0.0.1 with Encrypted Client Hello, over TCP or QUIC. If its key is
// rejected it tries once more, with the server's retry configurations. It prints a line of JSON for each connection.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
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

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

type report struct {
	Outcome     string `json:"outcome"` // "accepted", "rejected", or the error.
	Retry       []byte `json:"retry"`
	Suite       string `json:"suite"`
	Certificate string `json:"certificate"`
	Resumed     bool   `json:"resumed"`
	HelloRetry  bool   `json:"hello_retry"`
	Status      int    `json:"status"`
	Body        string `json:"body"`
}

type transport interface {
	http.RoundTripper
	CloseIdleConnections()
}

func onLoopback(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return net.JoinHostPort("127.0.0.1", port)
}

func overTCP(config *tls.Config) transport {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, onLoopback(address))
	}
	return &http.Transport{TLSClientConfig: config, DialContext: dial, ForceAttemptHTTP2: true}
}

func overQUIC(config *tls.Config) transport {
	dial := func(ctx context.Context, address string, config *tls.Config, _ *quic.Config) (*quic.Conn, error) {
		socket := must(net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
		server := must(net.ResolveUDPAddr("udp4", onLoopback(address)))
		return quic.Dial(ctx, socket, server, config, &quic.Config{HandshakeIdleTimeout: 20 * time.Second})
	}
	return &http3.Transport{TLSClientConfig: config, Dial: dial}
}

func visit(client transport, request *http.Request) report {
	defer client.CloseIdleConnections()
	response, err := client.RoundTrip(request)
	if rejection := new(tls.ECHRejectionError); errors.As(err, &rejection) {
		return report{Outcome: "rejected", Retry: rejection.RetryConfigList}
	} else if err != nil {
		return report{Outcome: err.Error()}
	}
	defer response.Body.Close()
	state := response.TLS
	if !state.ECHAccepted {
		return report{Outcome: "served without ECH"}
	}
	return report{
		Outcome:     "accepted",
		Suite:       tls.CipherSuiteName(state.CipherSuite),
		Certificate: state.PeerCertificates[0].Subject.CommonName,
		Resumed:     state.DidResume,
		HelloRetry:  state.HelloRetryRequest,
		Status:      response.StatusCode,
		Body:        string(must(io.ReadAll(response.Body))),
	}
}

func main() {
	ca := flag.String("ca", "", "the PEM file to trust")
	configs := flag.String("ech", "", "the ECHConfigList, in base64")
	useQUIC := flag.Bool("quic", false, "speak HTTP/3")
	resumes := flag.Bool("resume", false, "connect again with the ticket")
	host := flag.String("host", "", "the request's host, if it is not the URL's")
	cert := flag.String("cert", "", "the client's certificate")
	key := flag.String("key", "", "its private key")
	flag.Parse()
	log.SetFlags(0)

	config := &tls.Config{
		RootCAs:                        x509.NewCertPool(),
		MinVersion:                     tls.VersionTLS13,
		ClientSessionCache:             tls.NewLRUClientSessionCache(1),
		EncryptedClientHelloConfigList: must(base64.StdEncoding.DecodeString(*configs)),
	}
	config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(*ca)))
	if *cert != "" {
		config.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair(*cert, *key))}
	}
	newClient := overTCP
	if *useQUIC {
		newClient = overQUIC
	}
	request := must(http.NewRequest("GET", flag.Arg(0), nil))
	if *host != "" {
		request.Host = *host
	}

	connect := func() report {
		result := visit(newClient(config.Clone()), request)
		os.Stdout.Write(append(must(json.Marshal(result)), '\n'))
		return result
	}
	if retry := connect().Retry; len(retry) > 0 {
		config.EncryptedClientHelloConfigList = retry
		connect()
	}
	if *resumes {
		connect()
	}
}
