"""The files inside a bag. Each reader keeps what is readable and reports what is not."""
