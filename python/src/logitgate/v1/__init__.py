"""The generated messages of the protocol, for callers who speak gRPC themselves."""
