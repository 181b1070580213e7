# A stand-in for tests, with only the fields that we read. No real PX4 has this layout.
uint32 MESSAGE_VERSION = 1
uint64 timestamp
bool z_valid
float32 z
bool dist_bottom_valid
float32 dist_bottom
float32 vx
float32 vy
float32 vz
bool v_xy_valid
bool v_z_valid
