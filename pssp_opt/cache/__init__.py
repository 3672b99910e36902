"""Stage results, checkpoints, leases and mapped data, shared by a state directory's trainers."""
