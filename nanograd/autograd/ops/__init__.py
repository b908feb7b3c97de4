"""The ops, one file a family. Each op's derivative stands beside its forward."""
