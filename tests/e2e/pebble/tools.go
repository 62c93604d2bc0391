//go:build tools

// Package tools pins Pebble, the test authority of Let's Encrypt.
package tools

import _ "github.com/letsencrypt/pebble/v2/cmd/pebble"
