//! The tools that walk the kernel's pool and a process's heaps.

mod heap;
mod pool;
mod pool_trace;
mod shapes;

use super::{Access::*, Tool, inspect::query::row};

pub static TOOLS: &[Tool] = &[
    row::<pool::FindTag>(
        "pool_find_tag",
        "Find Pool by Tag",
        "Lists the allocated chunks of the kernel pool that have a tag. It needs a kernel or complete dump, and the \
         PDB of nt. Unless `walk.complete` is true, there may be more.",
        ReadOnly,
    ),
    row::<pool::ChunkAt>(
        "pool_chunk",
        "Pool Chunk at an Address",
        "Gives the chunk of the kernel pool that holds an address, whether it is free, and its neighbours. In a \
         small dump, or without the PDB of nt, it guesses from pool headers and says so.",
        ReadOnly,
    ),
    row::<pool::Census>(
        "pool_census",
        "Pool Use by Tag",
        "Counts the allocated chunks of the kernel pool by tag, with the most bytes first. Use it to find a leak.",
        ReadOnly,
    ),
    row::<pool::Diagnostics>(
        "pool_diagnostics",
        "Check the Pool",
        "Says where a walk of the kernel pool met damage or memory that the dump lacks, and which symbols it lacks.",
        ReadOnly,
    ),
    row::<pool_trace::Start>(
        "pool_trace",
        "Trace a Driver's Allocations",
        "Arms a breakpoint on each of one driver's calls of a pool allocator, in a live kernel. While the target runs, \
         each call's size, tag, result and thread are recorded, and it stops when the trace is full. Call \
         continue_async, make the driver work, and then call wait_for_stop or break_in, and pool_trace_read.",
        Destructive,
    ),
    row::<pool_trace::Read>(
        "pool_trace_read",
        "Read the Pool Trace",
        "Lists the allocations that pool_trace has recorded, and with `stop` disarms it.",
        Additive,
    ),
    row::<heap::List>(
        "heap_list",
        "Heaps",
        "Lists the process's heaps, with the kind of each and what is allocated in it. It needs a dump with full \
         memory and, for a Segment Heap, the PDB of ntdll.",
        ReadOnly,
    ),
    row::<heap::Allocations>(
        "heap_allocations",
        "Heap Blocks",
        "Lists the blocks of NT and Segment Heaps, by heap, backend, state and capacity. Unless `walk.complete` is \
         true, there may be more.",
        ReadOnly,
    ),
    row::<heap::ChunkAt>(
        "heap_chunk",
        "Heap Block at an Address",
        "Gives the heap block that holds an address, whether it is free, and its neighbours. Use it to tell an \
         overrun from a use after free.",
        ReadOnly,
    ),
    row::<heap::Census>(
        "heap_census",
        "Heap Use by Size",
        "Counts heap blocks by heap, backend, state and capacity, with the most bytes first. Use it to find a leak.",
        ReadOnly,
    ),
    row::<heap::Diagnostics>(
        "heap_diagnostics",
        "Check the Heaps",
        "Says where a walk of the heaps met damage or memory that the dump lacks, and which symbols it lacks.",
        ReadOnly,
    ),
];
