"""What any layer may need from the process: threads, memory, progress, safe writes, versions."""
