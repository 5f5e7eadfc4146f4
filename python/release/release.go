// Package release holds the version of the program and of the Python package, whose build reads this file.
// It lies under python, because that folder can be installed without the rest of the repository.
package release

// Version is the number of this release.
const Version = "0.2.0"
