// The source of the stored binaries named `*-handles`, built with -cl-std=CL3.0. It has each kind of opaque type: an
// image, both forms of sampler, a pipe with a reservation, a queue, an event and an enqueued block.

constant sampler_t REPEAT = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;

kernel void relay(global int *out, read_only image2d_t image, sampler_t given, write_only pipe int sink) {
    int first = read_imagei(image, given, (int2)(1, 0)).x, second = read_imagei(image, REPEAT, (float2)(1.25f, 0)).x;
    reserve_id_t place = reserve_write_pipe(sink, 2);
    write_pipe(sink, place, 1, &first);
    write_pipe(sink, place, 0, &second);
    commit_write_pipe(sink, place);
    int packets = get_pipe_num_packets(sink);
    clk_event_t done;
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 0, NULL, &done, ^{
        out[0] = first;
        out[1] = second;
        out[2] = packets;
    });
    release_event(done);
}
