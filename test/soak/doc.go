// Soak loads a real sidecar for a long time while clients and the sidecar itself are killed, and then crowds a sidecar
// and a gateway with costly requests. It fails if an output is invalid, an ordinary request fails, anything leaks or a
// process passes its memory limit. test/soak/run builds and starts it.
//
// The load comes from eight engines (engine.go). Each is a serving loop that keeps one stream full of requests
// (request.go), with drafts, rollbacks and forks. Their specs are generated or come from MaskBench (specs.go).
// Their model (model.go) knows no grammar, so only the masks keep an output valid, and each finished one is judged
// by code that shares nothing with the sidecar.
//
// The run is cut into periods of so many tokens (soak.go). In each, one client process is killed as it steps
// (victim.go), and hostile clients ask for more than the limits allow (hostile.go). The first periods end by killing
// the sidecar, after which the engines replay their requests. The others end with a reading of what the sidecar
// holds (reading.go), some also at rest (rest.go). The report (report.go) compares the readings with each other, and
// with one taken before any client came.
//
// Two short parts follow, each with a new process and ordinary clients that must not notice the others: crowds of
// hostile clients come to a sidecar (crowds.go), and to a gateway with a mock backend (gateway.go).
package main
