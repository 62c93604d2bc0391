// Visitor opens connections over HTTP/3 or HTTP/2, each with a full handshake, and fetches one URL on each.
//
// For each it prints the milliseconds from dialling until the response's head, and until the end of its body.
// It fails unless every response has status 200 and the expected body, under AES-128-GCM and with no Retry.
package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/quic-go/qlog"
	"github.com/quic-go/quic-go/qlogwriter"
)

const (
	patience = time.Minute
	// Fewer than the handshakes under way at which a server begins to send Retry.
	mostAtOnce = 60
)

var (
	url         = flag.String("url", "", "what to fetch")
	bodyFile    = flag.String("body", "", "a file that holds the expected body")
	version     = flag.Int("http", 3, "the version of HTTP: 2 or 3")
	connections = flag.Int("connections", 1, "how many in all")
	burst       = flag.Int("burst", 1, "how many start together")
	pause       = flag.Duration("pause", 0, "the wait between bursts")
	hold        = flag.Bool("hold", false, "stay connected until standard input ends, then fetch again to prove it")
)

// retryWatch is a QUIC trace that fails on a Retry, which adds work and a round trip to the handshake.
type retryWatch struct{}

func watchForRetry(context.Context, bool, quic.ConnectionID) qlogwriter.Trace { return retryWatch{} }

func (w retryWatch) AddProducer() qlogwriter.Recorder { return w }
func (retryWatch) SupportsSchemas(string) bool        { return false }
func (retryWatch) Close() error                       { return nil }

func (retryWatch) RecordEvent(event qlogwriter.Event) {
	if packet, ok := event.(qlog.PacketReceived); ok && packet.Header.PacketType == qlog.PacketTypeRetry {
		log.Fatal("the server sent a Retry")
	}
}

// A visitor has one connection, which its first fetch opens.
type visitor struct {
	transport  http.RoundTripper
	close      func()
	handshakes int
}

func newVisitor() *visitor {
	v := &visitor{}
	config := &tls.Config{
		ServerName:         "localhost",
		InsecureSkipVerify: true,
		CurvePreferences:   []tls.CurveID{tls.X25519},
		// An empty cache resumes nothing, but asks for tickets as a browser does.
		ClientSessionCache: tls.NewLRUClientSessionCache(1),
		VerifyConnection: func(state tls.ConnectionState) error {
			if v.handshakes++; v.handshakes > 1 {
				return errors.New("the server did not keep the connection")
			}
			if state.CipherSuite != tls.TLS_AES_128_GCM_SHA256 {
				return fmt.Errorf("the server chose %s", tls.CipherSuiteName(state.CipherSuite))
			}
			return nil
		},
	}
	if *version == 2 {
		transport := &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true, DisableCompression: true}
		v.transport, v.close = transport, transport.CloseIdleConnections
		return v
	}
	transport := &http3.Transport{
		TLSClientConfig:    config,
		QUICConfig:         &quic.Config{HandshakeIdleTimeout: patience, MaxIdleTimeout: patience, Tracer: watchForRetry},
		Dial:               quic.DialAddr,
		DisableCompression: true,
	}
	v.transport, v.close = transport, func() { transport.Close() }
	return v
}

// fetch returns the time until the head and until the end of the body. The body's first byte would be an unfair
// mark, since Go's HTTP/2 client withholds it until its whole frame has arrived and the HTTP/3 client does not.
func (v *visitor) fetch(expected []byte) (first, last time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, *url, nil)
	check(err)
	request.Host = "localhost"
	body := bytes.NewBuffer(make([]byte, 0, len(expected)+bytes.MinRead))

	start := time.Now()
	response, err := v.transport.RoundTrip(request)
	check(err)
	first = time.Since(start)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || response.ProtoMajor != *version {
		log.Fatalf("the answer was %s %s", response.Proto, response.Status)
	}
	_, err = body.ReadFrom(response.Body)
	check(err)
	last = time.Since(start)

	if !bytes.Equal(body.Bytes(), expected) {
		log.Fatal("the body arrived changed")
	}
	return first, last
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// forEach calls work with each visitor, at no more than the pace that the flags set.
func forEach(visitors []*visitor, work func(*visitor)) {
	var running sync.WaitGroup
	slots := make(chan struct{}, mostAtOnce)
	for i, v := range visitors {
		if i > 0 && i%*burst == 0 {
			time.Sleep(*pause)
		}
		slots <- struct{}{}
		running.Go(func() {
			work(v)
			<-slots
		})
	}
	running.Wait()
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	expected, err := os.ReadFile(*bodyFile)
	check(err)
	visitors := make([]*visitor, *connections)
	for i := range visitors {
		visitors[i] = newVisitor()
	}

	forEach(visitors, func(v *visitor) {
		first, last := v.fetch(expected)
		fmt.Printf("%.2f %.2f\n", 1e3*first.Seconds(), 1e3*last.Seconds())
		if !*hold {
			v.close()
		}
	})
	if *hold {
		_, err = io.Copy(io.Discard, os.Stdin)
		check(err)
		forEach(visitors, func(v *visitor) {
			v.fetch(expected)
			v.close()
		})
	}
}
