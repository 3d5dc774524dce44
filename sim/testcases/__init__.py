"""cocotb tests, which run inside a simulator. Each start imports one, so they import nothing of ours."""
