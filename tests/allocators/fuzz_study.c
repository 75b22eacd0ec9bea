/* Studies arbitrary bytes as a module, and plans its patches. */
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/patch/study.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int descriptor = memfd_create("module", MFD_CLOEXEC);
    if (write(descriptor, data, size) != (ssize_t)size)
        abort();
    elf_file file;
    if (!elf_file_adopt(&file, descriptor))
        return 0;
    module_study study;
    study_read(&study, &file, "/module", true);
    study_plan(&study, &file, "/module", true);
    study_free(&study);
    elf_file_close(&file);
    return 0;
}
