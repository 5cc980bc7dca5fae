import numpy as np


def points(cloud):
    """A PointCloud2 as a structured array, read by its own description. `rgb` stays an integer."""
    layout = {
        "names": [field.name for field in cloud.fields],
        "formats": ["<u4" if field.name == "rgb" else {2: "u1", 7: "<f4"}[field.datatype] for field in cloud.fields],
        "offsets": [field.offset for field in cloud.fields],
        "itemsize": cloud.point_step,
    }
    assert len(cloud.data) == cloud.height * cloud.row_step == cloud.height * cloud.width * cloud.point_step
    return np.frombuffer(cloud.data, np.dtype(layout))


def columns(cloud, *names):
    return np.stack([points(cloud)[name] for name in names], axis=1)


def colors(cloud):
    return points(cloud)["rgb"][:, None] >> np.array([16, 8, 0]) & 255
