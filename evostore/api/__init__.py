"""What users call: Store and Runs. Heavy layers are imported only where they are needed."""
