# A stand-in for tests, with only the fields that we read. No real PX4 has this layout.
uint32 MESSAGE_VERSION = 0
uint64 timestamp
float32[4] q
