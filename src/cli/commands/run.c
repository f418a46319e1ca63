#include "cli/commands/commands.h"
#include "cli/launch/record.h"

int vb_command_run(const struct vb_options *options)
{
    struct vb_recording recording = vb_recording_to(options->value[VB_OPTION_RECORD]);
    return vb_run_watched(options, recording.path != NULL ? &recording.watcher : NULL);
}
