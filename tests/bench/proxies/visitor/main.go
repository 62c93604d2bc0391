// Visitor opens connections over HTTP/3 or HTTP/2, each with a full handshake, and fetches one URL on each.
//
// For each it prints the milliseconds from dialling until the first and the last byte of the body.
// It fails unless every response has status 200 and the expected body, under AES-128-GCM.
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
	"math/rand"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

const patience = 2 * time.Minute

var (
	url         = flag.String("url", "", "what to fetch")
	bodyFile    = flag.String("body", "", "a file that holds the expected body")
	version     = flag.Int("http", 3, "the version of HTTP: 2 or 3")
	connections = flag.Int("connections", 1, "how many in all")
	parallel    = flag.Int("parallel", 1, "how many at a time")
	pause       = flag.Duration("pause", 0, "the longest random wait before each")
	hold        = flag.Bool("hold", false, "stay connected until standard input ends, then fetch again")
)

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
		QUICConfig:         &quic.Config{HandshakeIdleTimeout: patience, MaxIdleTimeout: patience},
		Dial:               quic.DialAddr,
		DisableCompression: true,
	}
	v.transport, v.close = transport, func() { transport.Close() }
	return v
}

// fetch returns the time until the first and the last byte of the body.
func (v *visitor) fetch(expected []byte) (first, last time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, *url, nil)
	check(err)
	request.Host = "localhost"
	body := make([]byte, 1, len(expected)+bytes.MinRead)

	start := time.Now()
	response, err := v.transport.RoundTrip(request)
	check(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || response.ProtoMajor != *version {
		log.Fatalf("the answer was %s %s", response.Proto, response.Status)
	}
	_, err = io.ReadFull(response.Body, body)
	check(err)
	first = time.Since(start)
	whole := bytes.NewBuffer(body)
	_, err = whole.ReadFrom(response.Body)
	check(err)
	last = time.Since(start)

	if !bytes.Equal(whole.Bytes(), expected) {
		log.Fatal("the body arrived changed")
	}
	return first, last
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// forEach calls work with each visitor, as many at a time as -parallel allows.
func forEach(visitors []*visitor, work func(*visitor)) {
	var running sync.WaitGroup
	slots := make(chan struct{}, *parallel)
	for _, v := range visitors {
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
		time.Sleep(time.Duration(rand.Float64() * float64(*pause)))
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
