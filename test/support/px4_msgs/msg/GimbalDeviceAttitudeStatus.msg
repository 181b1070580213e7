# A stand-in for tests, with only the fields that we read. No real PX4 has this layout.
uint64 timestamp
uint8 gimbal_device_id
uint16 device_flags
uint32 failure_flags
float32[4] q
