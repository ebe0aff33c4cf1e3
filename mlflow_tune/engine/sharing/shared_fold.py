class SharedFold:
    repeated_seconds = 0.0

    def __init__(self, *a):
        pass

    def close(self):
        pass
