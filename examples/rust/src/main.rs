//! Transposes a matrix on every device with the `opencl3` crate, tile by tile through local memory.

use std::error::Error;
use std::ptr::null_mut;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

const TILE: usize = 16;
const ROWS: usize = 4 * TILE;
const COLUMNS: usize = 6 * TILE;

const SOURCE: &str = "
kernel void transpose(global const uint *from, global uint *to) {
    local uint tile[TILE][TILE + 1];
    size_t x = get_local_id(0), y = get_local_id(1), left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    tile[y][x] = from[(top + y) * get_global_size(0) + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    to[(left + y) * get_global_size(1) + top + x] = tile[x][y];
}";

type Matrix = [u32; ROWS * COLUMNS];

fn transpose(device: &Device, matrix: &Matrix) -> Result<Matrix, Box<dyn Error>> {
    let context = Context::from_device(device)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let program = Program::create_and_build_from_source(&context, SOURCE, &format!("-DTILE={TILE}"))?;
    let kernel = Kernel::create(&program, "transpose")?;
    let mut result = [0; ROWS * COLUMNS];
    // SAFETY: both buffers hold a whole matrix, the kernel stays within it, and the transfers block.
    unsafe {
        let mut from = Buffer::create(&context, CL_MEM_READ_ONLY, matrix.len(), null_mut())?;
        let to = Buffer::create(&context, CL_MEM_WRITE_ONLY, matrix.len(), null_mut())?;
        queue.enqueue_write_buffer(&mut from, CL_BLOCKING, 0, matrix, &[])?;
        ExecuteKernel::new(&kernel)
            .set_arg(&from)
            .set_arg(&to)
            .set_global_work_sizes(&[COLUMNS, ROWS])
            .set_local_work_sizes(&[TILE, TILE])
            .enqueue_nd_range(&queue)?;
        queue.enqueue_read_buffer(&to, CL_BLOCKING, 0, &mut result, &[])?;
    }
    Ok(result)
}

fn main() -> Result<(), Box<dyn Error>> {
    let matrix: Matrix = std::array::from_fn(|index| index as u32);
    let expected: Matrix = std::array::from_fn(|index| matrix[index % ROWS * COLUMNS + index / ROWS]);
    for device in get_all_devices(CL_DEVICE_TYPE_ALL)?.into_iter().map(Device::new) {
        if transpose(&device, &matrix)? != expected {
            return Err(format!("{}: the result is wrong", device.name()?).into());
        }
        println!("{}: the {ROWS} by {COLUMNS} matrix is transposed", device.name()?);
    }
    Ok(())
}
