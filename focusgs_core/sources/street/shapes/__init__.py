"""The meshes that streets are assembled from."""
