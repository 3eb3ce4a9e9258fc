"""The loops: they decide with `placement`, and write with `cluster`."""
