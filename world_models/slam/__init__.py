"""Mapping an unknown place while finding one's way in it, from odometry and planar scans."""
