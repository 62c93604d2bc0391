package main

import (
	"bytes"
	"io"
	"sync"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	defaultWindow = 65535
	// Enough for a refusal to arrive whole and end its stream. It is never renewed.
	responseWindow = 1024
)

// A streamRequest is what every stream of a greedy HTTP/2 connection asks. A POST has an endless body.
type streamRequest struct {
	method, path string
	bigFields    int
}

// A session reads every frame, to learn which streams are lost, but lets no response through.
type session struct {
	streamRequest
	framer    *http2.Framer
	vacancies chan struct{} // One for each stream that may be opened. Closed with the connection.
	block     bytes.Buffer
	encoder   *hpack.Encoder

	mutex            sync.Mutex // Guards writing, and all below.
	nextID           uint32
	initialWindow    int
	connectionWindow int
	windows          map[uint32]int // What each open stream may still send.
}

func (request streamRequest) hold(v *visit) {
	connection, err := v.handshake("h2")
	if err != nil {
		return
	}
	s := &session{
		streamRequest:    request,
		framer:           http2.NewFramer(connection, connection),
		vacancies:        make(chan struct{}, *streams),
		nextID:           1,
		connectionWindow: defaultWindow,
		windows:          map[uint32]int{},
	}
	s.encoder = hpack.NewEncoder(&s.block)
	_, _ = io.WriteString(connection, http2.ClientPreface)
	allowed, ok := s.exchangeSettings()
	if !ok {
		return
	}
	for i := 0; i < allowed; i++ {
		s.vacancies <- struct{}{}
	}
	go s.readFrames()
	opened := 0
	for range s.vacancies {
		if v.returning || opened >= allowed {
			<-v.turns
		}
		if s.open() != nil {
			return
		}
		if opened++; opened == allowed {
			v.settled()
		}
	}
}

// exchangeSettings returns how many streams to hold. Here and below, a failed write shows in a later read.
func (s *session) exchangeSettings() (allowed int, ok bool) {
	_ = s.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: responseWindow})
	_ = s.framer.WriteWindowUpdate(0, hugeSize)
	frame, _ := s.framer.ReadFrame()
	settings, ok := frame.(*http2.SettingsFrame)
	if !ok {
		return 0, false
	}
	s.initialWindow = defaultWindow
	s.handle(settings)
	if most, limited := settings.Value(http2.SettingMaxConcurrentStreams); limited {
		return least(*streams, int(most)), true
	}
	return *streams, true
}

func (s *session) open() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.block.Reset()
	field := func(name, value string) { _ = s.encoder.WriteField(hpack.HeaderField{Name: name, Value: value}) }
	field(":method", s.method)
	field(":scheme", "https")
	field(":authority", "localhost")
	field(":path", s.path)
	for i := 0; i < s.bigFields; i++ {
		field("x-big", bigValue) // HPACK makes one byte of each repeat, so the block fits one frame.
	}
	id := s.nextID
	s.nextID += 2
	s.windows[id] = s.initialWindow
	defer s.upload()
	return s.framer.WriteHeaders(http2.HeadersFrameParam{
		StreamID: id, BlockFragment: s.block.Bytes(), EndHeaders: true, EndStream: s.method != "POST",
	})
}

func (s *session) readFrames() {
	defer close(s.vacancies)
	for {
		frame, err := s.framer.ReadFrame()
		if err != nil || frame.Header().Type == http2.FrameGoAway {
			return
		}
		s.handle(frame)
	}
}

func (s *session) handle(frame http2.Frame) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	id := frame.Header().StreamID
	_, isOpen := s.windows[id]
	switch frame := frame.(type) {
	case *http2.SettingsFrame:
		if size, changed := frame.Value(http2.SettingInitialWindowSize); changed {
			for id := range s.windows {
				s.windows[id] += int(size) - s.initialWindow
			}
			s.initialWindow = int(size)
		}
		if !frame.IsAck() {
			_ = s.framer.WriteSettingsAck()
		}
	case *http2.WindowUpdateFrame:
		if id == 0 {
			s.connectionWindow += int(frame.Increment)
		} else if isOpen {
			s.windows[id] += int(frame.Increment)
		}
	case *http2.RSTStreamFrame:
		if isOpen {
			s.vacate(id)
		}
	case interface{ StreamEnded() bool }:
		if isOpen && frame.StreamEnded() {
			if s.method == "POST" {
				_ = s.framer.WriteData(id, true, nil)
			}
			s.vacate(id)
		}
	}
	s.upload()
}

func (s *session) vacate(id uint32) {
	delete(s.windows, id)
	s.vacancies <- struct{}{}
}

// upload fills every window.
func (s *session) upload() {
	if s.method != "POST" {
		return
	}
	for id := range s.windows {
		for {
			size := least(len(zeros), least(s.windows[id], s.connectionWindow))
			if size <= 0 || s.framer.WriteData(id, false, zeros[:size]) != nil {
				break
			}
			s.windows[id] -= size
			s.connectionWindow -= size
		}
	}
}

func least(a, b int) int {
	if a < b {
		return a
	}
	return b
}
