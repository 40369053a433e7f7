"""Tasks on a Dask cluster whose workers share no folder with the client.

The client's cache is the only one. Workers read and write it, and fetch the large parts of their tasks, by
asking the client through the scheduler's queues. So the client opens no port, and a worker may come or go.
"""
