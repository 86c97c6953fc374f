"""The one model of host 0.4.0, shared by the harness, FakeHost and the commands."""
