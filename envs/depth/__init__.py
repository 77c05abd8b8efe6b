"""Reading depth images and models of objects."""
