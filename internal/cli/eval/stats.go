package eval

import (
	"math"
	"slices"
)

// Intervals are of 95%, and z is the normal quantile for that.
const alpha, z = 0.05, 1.959964

// An estimate is a figure with its confidence interval. With N of 0 there is none.
type estimate struct {
	Value, Low, High float64
	N                int
}

// share returns a percentage with Wilson's interval, which holds near 0 and 100 too.
func share(hits, of int) estimate {
	if of == 0 {
		return estimate{}
	}
	n := float64(of)
	p := float64(hits) / n
	scale := 100 / (1 + z*z/n)
	centre := (p + z*z/(2*n)) * scale
	half := z * math.Sqrt(p*(1-p)/n+z*z/(4*n*n)) * scale
	return estimate{100 * p, max(0, centre-half), min(100, centre+half), of}
}

// difference returns the change in points between two paired shares, with the interval of Agresti and Min.
func difference(gained, lost, of int) estimate {
	if of == 0 {
		return estimate{}
	}
	net, n := float64(gained-lost), float64(of+2)
	half := z * math.Sqrt(float64(gained+lost+1)-net*net/n)
	return estimate{100 * net / float64(of), max(-100, 100*(net-half)/n), min(100, 100*(net+half)/n), of}
}

// signTest returns the chance of a split at least this uneven between equals: McNemar's exact test, two-sided.
func signTest(gained, lost int) float64 {
	logFactorial := func(n int) float64 {
		log, _ := math.Lgamma(float64(n + 1))
		return log
	}
	n, tail := gained+lost, 0.0
	for k := range min(gained, lost) + 1 {
		tail += math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) - float64(n)*math.Ln2)
	}
	return min(1, 2*tail)
}

// mean has the normal interval. It takes at least one sample, and none that is negative.
func mean(samples []float64) estimate {
	n := float64(len(samples))
	var sum, squares float64
	for _, x := range samples {
		sum += x
	}
	for _, x := range samples {
		squares += (x - sum/n) * (x - sum/n)
	}
	half := z * math.Sqrt(squares/max(1, n-1)/n)
	return estimate{sum / n, max(0, sum/n-half), sum/n + half, len(samples)}
}

// median has the interval between two order statistics, which assumes no distribution. It takes at least one sample.
func median(samples []float64) estimate {
	sorted, n := slices.Sorted(slices.Values(samples)), len(samples)
	low := max(0, int((float64(n)-z*math.Sqrt(float64(n))-1)/2))
	return estimate{(sorted[(n-1)/2] + sorted[n/2]) / 2, sorted[low], sorted[n-1-low], n}
}
