// What the wheel registers with the loader in PyOpenCL's wheel. That loader reads its own folder as well as the one in
// OCL_ICD_VENDORS, so under `amdocl run` it would list the platform twice. This passes for the driver, unless the
// variable has selected one already.

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int is_driver_selected(void) {
    const char *folder = getenv("OCL_ICD_VENDORS");
    char file[PATH_MAX];
    return folder && snprintf(file, sizeof file, "%s/amdocl.icd", folder) < PATH_MAX && access(file, R_OK) == 0;
}

// A loader finds all else through this function, and skips a library that gives it nothing.
void *clGetExtensionFunctionAddress(const char *name) {
    void *driver = is_driver_selected() ? NULL : dlopen("$ORIGIN/../libamdocl.so", RTLD_NOW);
    void *(*find)(const char *) = driver ? dlsym(driver, "clGetExtensionFunctionAddress") : NULL;
    return find ? find(name) : NULL;
}
