"""What a user asks for, a file each: run, compare, analyze, promote, sync and autolog."""
