# The gateway's policy. Add your modes and rules (see docs/policy.md), or name another file in POLICY.
version: 1
