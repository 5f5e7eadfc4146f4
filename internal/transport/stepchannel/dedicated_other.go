//go:build !linux

package stepchannel

import "net"

func dedicate(*net.UnixConn) socket { return nil }
