// Command greed plays the parts around an overloaded proxy, on loopback only and for a limited time.
//
//	greed backend         serves HTTP/1.1 and h2c, and prints its port
//	greed HABIT -port N   takes what it can, and prints a line once every connection has had one try
//	greed normal -port N  makes small requests, and prints how long each took
package main

import (
	"crypto/tls"
	"flag"
	"fmt"
	"log"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
)

var (
	port        = flag.Int("port", 0, "the proxy's port at 127.0.0.1")
	duration    = flag.Duration("duration", time.Minute, "how long to run")
	from        = flag.String("from", "127.1.0.1", "the first source address")
	addresses   = flag.Int("addresses", 1, "how many consecutive source addresses to use")
	connections = flag.Int("connections", 1, "how many connections to hold")
	streams     = flag.Int("streams", 0, "how many HTTP/2 streams to hold on each; 0 for HTTP/1.1")
	rate        = flag.Int("rate", 300, "lost connections and streams to replace, or normal requests, a second")
)

const patience = 2 * time.Second

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: greed backend|normal|HABIT [OPTION...]")
	}
	_ = flag.CommandLine.Parse(os.Args[2:]) // Exits on an error.
	switch part := os.Args[1]; part {
	case "backend":
		go serveBackend()
		time.Sleep(*duration)
	case "normal":
		askNormally()
	default:
		go press(habitNamed(part))
		time.Sleep(*duration)
	}
}

// source is the address from which the client with this index connects.
func source(index int) net.Addr {
	address, err := netip.ParseAddr(*from)
	for i := 0; i < index%*addresses; i++ {
		address = address.Next()
	}
	if err != nil || !address.IsLoopback() {
		log.Fatal("the source addresses must be on loopback")
	}
	return &net.TCPAddr{IP: address.AsSlice()}
}

func proxyAddress() string {
	return fmt.Sprintf("127.0.0.1:%d", *port)
}

func tlsConfig(protocol string) *tls.Config {
	return &tls.Config{
		ServerName:         "localhost",
		InsecureSkipVerify: true,
		NextProtos:         []string{protocol},
		CurvePreferences:   []tls.CurveID{tls.X25519},
	}
}

// narrow gives a socket Ethernet's segments and small buffers. With loopback's own, the kernel would
// hold megabytes for each stalled connection, and run short of memory before the proxy did.
func narrow(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		set := func(level, option, value int) {
			if err := syscall.SetsockoptInt(int(fd), level, option, value); err != nil {
				log.Fatal(err)
			}
		}
		set(syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 1460)
		set(syscall.SOL_SOCKET, syscall.SO_RCVBUF, 16<<10)
		set(syscall.SOL_SOCKET, syscall.SO_SNDBUF, 16<<10)
	})
}
