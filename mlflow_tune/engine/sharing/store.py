class Store:
    def forget(self, token):
        pass


STORE = Store()
