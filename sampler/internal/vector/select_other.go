//go:build !amd64

package vector

func accelerated() []*Kernels { return nil }
