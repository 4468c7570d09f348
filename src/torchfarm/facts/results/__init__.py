"""What a run leaves behind. Reports and advice read nothing else."""
