from library import _as_if_dense


def negate(x):
    return -_as_if_dense(x)
