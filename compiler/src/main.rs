mod llvm;
mod trace;

fn main() {}
