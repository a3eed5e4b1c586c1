"""The genetic search for hidden concepts."""
