"""Large convolutions of small images, as one matrix product for each frequency."""

import math
from functools import cache

import torch
from torch import Tensor

Shape = tuple[int, int]
"""An image's numbers of rows and columns."""


def convolve_fourier(images: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Compute `conv2d(..., padding="same")` with a square kernel. A CPU computes in float32."""
    _, _, rows, columns = images.shape
    kernel = weight.shape[2]
    # The convolution is circular. This much zero padding prevents wrap-around in the output.
    radius = kernel // 2
    size = (max(rows + radius, kernel), max(columns + radius, kernel))
    size = (size[0] + size[0] % 2, size[1] + size[1] % 2)
    result = (_convolve_by_matmul if images.is_cuda else _convolve_by_fft)(images, weight, size)
    return result if bias is None else result + bias.to(result.dtype)[:, None, None]


def _convolve_by_fft(images: Tensor, weight: Tensor, size: Shape) -> Tensor:
    (_, _, rows, columns), radius = images.shape, weight.shape[2] // 2
    with torch.autocast(images.device.type, enabled=False):
        spectra = (
            _compute_spectra(images.float(), size) @ _compute_spectra(weight.flip(2, 3), size).mT
        )
        full: Tensor = torch.fft.irfft2(spectra.permute(2, 3, 0, 1), s=size)
    return full[:, :, radius : radius + rows, radius : radius + columns]


def _compute_spectra(images: Tensor, size: Shape) -> Tensor:
    """Return the 2-D FFT, as (row frequencies, column frequencies, images, channels)."""
    spectra: Tensor = torch.fft.rfft2(images, s=size)
    return spectra.permute(2, 3, 0, 1).contiguous()


def _convolve_by_matmul(images: Tensor, weight: Tensor, size: Shape) -> Tensor:
    """Convolve with DFT matrices, since tensor cores multiply them faster than an FFT runs.

    The result's memory layout is (rows, columns, filters, images), so the next layer needs no copy.
    """
    n_images, channels, rows, columns = images.shape
    filters, _, kernel, _ = weight.shape
    image_dft, kernel_dft, inverse_dft = _build_dft_matrices(
        (rows, columns), kernel, size, images.device
    )
    spectra = image_dft @ images.permute(2, 3, 1, 0).reshape(rows * columns, -1)
    real, imaginary = (kernel_dft @ weight.view(-1, kernel**2).T).view(2, -1, filters, channels)
    # Multiplying by a complex number, as a real matrix on stacked real and imaginary parts.
    kernel_spectra = torch.cat(
        [torch.cat([real, -imaginary], 2), torch.cat([imaginary, real], 2)], 1
    )
    filtered = kernel_spectra @ spectra.view(len(kernel_spectra), 2 * channels, n_images)
    pixels = inverse_dft @ filtered.view(len(image_dft), -1)
    return pixels.view(rows, columns, filters, n_images).permute(3, 2, 0, 1)


@cache
def _build_dft_matrices(
    image: Shape, kernel: int, size: Shape, device: torch.device
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the matrices of the image's DFT, the kernel's DFT and the image's inverse DFT.

    Shapes: (frequencies x 2, pixels), (2 x frequencies, taps) and (pixels, frequencies x 2).
    """

    def compute_basis(coordinates: Tensor, sign: int) -> Tensor:
        """Return the real and imaginary parts, as (2, row and column frequencies, coordinates)."""
        frequencies = torch.cartesian_prod(torch.arange(size[0]), torch.arange(size[1] // 2 + 1))
        cycles = (frequencies.double() / torch.tensor(size)) @ coordinates.double().T
        angles = (sign * math.tau * cycles).unflatten(0, (size[0], -1))
        return torch.stack([angles.cos(), angles.sin()])

    pixels = torch.cartesian_prod(*map(torch.arange, image))
    taps = torch.cartesian_prod(*[torch.arange(kernel) - (kernel - 1) // 2] * 2)
    # Scaled as an orthonormal transform, so that float16 neither overflows nor underflows.
    image_dft = compute_basis(pixels, -1).movedim(0, 2) / math.sqrt(size[0] * size[1])
    # By Hermitian symmetry, each column frequency except the first and last counts twice.
    inverse_dft = image_dft.clone()
    inverse_dft[:, 1:-1] *= 2
    return (
        _to_column_major(image_dft.flatten(0, 2), device),
        _to_column_major(compute_basis(taps, 1).flatten(0, 2), device),
        _to_column_major(inverse_dft.flatten(0, 2), device).T,
    )


def _to_column_major(matrix: Tensor, device: torch.device) -> Tensor:
    """Return `matrix` on `device`, in column-major layout.

    This suits tensor cores: the frequency count is a multiple of 8 more often than the pixel count.
    """
    return matrix.float().T.contiguous().to(device, non_blocking=True).T
