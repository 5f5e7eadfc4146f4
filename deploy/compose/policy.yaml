# The gateway's policy. Add your modes and rules (see docs/reference/policy.md), or name another file in POLICY.
version: 1
