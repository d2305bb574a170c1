"""The loop, and what compiles and schedules it. No author of a component needs to read this."""
