class Recipe:
    pass
