mod library;
mod llvm;
mod trace;

fn main() {}
