# A stand-in for tests, with only the fields that we read. No real PX4 has this layout.
uint32 MESSAGE_VERSION = 4
uint64 timestamp
uint8 arming_state
uint64 takeoff_time
