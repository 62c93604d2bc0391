// Command goclient uploads standard input to a URL and downloads it again to standard output.
// It names the negotiated suite on standard error.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"io"
	"log"
	"net/http"
	"os"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ca := flag.String("ca", "", "the PEM file to trust")
	version := flag.String("tls", "1.3", "1.2 or 1.3")
	cert := flag.String("cert", "", "a client certificate to present")
	key := flag.String("key", "", "its key")
	flag.Parse()
	log.SetFlags(0)

	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(*ca)))
	if *version == "1.2" {
		config.MaxVersion = tls.VersionTLS12
	}
	if *cert != "" {
		config.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair(*cert, *key))}
	}
	client := http.Client{Transport: &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}}

	exchange := func(method string, body io.Reader, output io.Writer) *http.Response {
		response := must(client.Do(must(http.NewRequest(method, flag.Arg(0), body))))
		defer response.Body.Close()
		if response.StatusCode >= 300 {
			log.Fatalf("%s: %s", method, response.Status)
		}
		must(io.Copy(output, response.Body))
		return response
	}
	exchange("PUT", os.Stdin, io.Discard)
	log.Print(tls.CipherSuiteName(exchange("GET", nil, os.Stdout).TLS.CipherSuite))
}
