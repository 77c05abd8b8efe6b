"""Small errors of a pose as vectors (forward, left, turn) in its own frame, with 3 x 3 algebra."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from ..planar.geometry import METRES_A_RADIAN, Pose

Twist = Float[Array, "3 *batch"]
Matrix = Float[Array, "3 3 *batch"]


def nudged(pose: Pose, twist: Twist) -> Pose:
    """The pose moved along an arc, so that a turn about a distant point stays one."""
    forward, left, turn = twist
    return pose.compose(Pose(*Pose(0.0, 0.0, turn / 2).transform(forward, left), turn))


def twist_between(pose: Pose, other: Pose) -> Twist:
    """The twist by which `nudged` takes one pose to the other."""
    forward, left, turn = pose.motion_to(other)
    return jnp.stack([*Pose(0.0, 0.0, -turn / 2).transform(forward, left), turn])


def size_of(twist: Twist) -> Float[Array, "*batch"]:
    """In metres, with turning counted too."""
    return jnp.sqrt(twist[0] ** 2 + twist[1] ** 2 + (METRES_A_RADIAN * twist[2]) ** 2)


def carried(twist: Twist, motion: Pose) -> Twist:
    """An error of a pose, as it shows in the pose that follows it by an exact motion."""
    forward, left, turn = twist
    moved = forward - turn * motion.y, left + turn * motion.x
    return jnp.stack([*Pose(0.0, 0.0, -motion.theta).transform(*moved), turn])


def apply(matrix: Matrix, twist: Twist) -> Twist:
    return sum((matrix[:, column] * twist[column] for column in range(3)), jnp.zeros(()))


def product(first: Matrix, second: Matrix) -> Matrix:
    return sum((first[:, k, None] * second[None, k] for k in range(3)), jnp.zeros(()))


def squared_length(information: Matrix, twist: Twist) -> Float[Array, "*batch"]:
    return (twist * apply(information, twist)).sum(0)


def cholesky(matrix: Matrix) -> Matrix:
    """The lower factor, also of a matrix that is singular or that rounding left just indefinite."""

    def root(value: Array, size: Array) -> Array:
        return jnp.sqrt(jnp.maximum(value, 1e-6 * abs(size) + 1e-18))

    (xx, _, _), (xy, yy, _), (xt, yt, tt) = matrix
    a = root(xx, xx)
    b, d = xy / a, xt / a
    c = root(yy - b**2, yy)
    e = (yt - b * d) / c
    f, zero = root(tt - d**2 - e**2, tt), jnp.zeros_like(a)
    return jnp.array([[a, zero, zero], [b, c, zero], [d, e, f]])


def inverse(matrix: Matrix) -> Matrix:
    """Of a symmetric positive definite matrix. A LAPACK call would cost more than the sums."""
    (a, _, _), (b, c, _), (d, e, f) = cholesky(matrix)
    zero = jnp.zeros_like(a)
    lower = jnp.array(
        [
            [1 / a, zero, zero],
            [-b / (a * c), 1 / c, zero],
            [(b * e - c * d) / (a * c * f), -e / (c * f), 1 / f],
        ]
    )
    return product(lower.swapaxes(0, 1), lower)
