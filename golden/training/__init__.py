"""Training and fine-tuning small networks on a CPU; see docs/training.md."""
