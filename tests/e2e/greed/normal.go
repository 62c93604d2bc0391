package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// askNormally takes turns at both protocols, on new and kept connections. It keeps to its rate however
// slow the answers are, and prints the seconds that each took, or "inf" for one that failed.
func askNormally() {
	var clients []*http.Client
	for _, protocol := range []string{"http/1.1", "h2"} {
		for _, keepAlive := range []bool{false, true} {
			dialer := net.Dialer{LocalAddr: source(len(clients)), Timeout: patience}
			dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
				return dialer.DialContext(ctx, "tcp", proxyAddress())
			}
			clients = append(clients, &http.Client{Timeout: patience, Transport: &http.Transport{
				DialContext:         dial,
				TLSClientConfig:     tlsConfig(protocol),
				TLSHandshakeTimeout: patience,
				ForceAttemptHTTP2:   protocol == "h2",
				DisableKeepAlives:   !keepAlive,
			}})
		}
	}
	var unanswered sync.WaitGroup
	interval, start := time.Second/time.Duration(*rate), time.Now()
	for index := 0; index < int(*duration/interval); index++ {
		time.Sleep(time.Until(start.Add(time.Duration(index) * interval)))
		unanswered.Add(1)
		go func(client *http.Client) {
			defer unanswered.Done()
			if asked := time.Now(); isServed(client) {
				fmt.Println(time.Since(asked).Seconds())
			} else {
				fmt.Println("inf")
			}
		}(clients[index%len(clients)])
	}
	unanswered.Wait()
}

func isServed(client *http.Client) bool {
	response, err := client.Get("https://localhost/")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return err == nil && string(body) == "served"
}
