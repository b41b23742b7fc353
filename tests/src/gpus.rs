//! A stand-in for NVIDIA's driver, which answers the questions by which nvcc and kdump learn what GPUs there are.

use crate::{Project, tools};

/// It reads compute capabilities from the file `gpus`, and fails to start if there is no such file. Like the real one,
/// it shows the GPUs that `CUDA_VISIBLE_DEVICES` lists, up to the first that does not exist.
const DRIVER: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static int visible[16], count;
int cuInit(unsigned flags) {
  int all[16], total = 0;
  FILE *file = fopen(GPUS, "r");
  if (!file) return 999;
  while (fscanf(file, "%d", &all[total]) == 1) total++;
  const char *chosen = getenv("CUDA_VISIBLE_DEVICES");
  char *name = strtok(strdup(chosen ? chosen : "0,1,2,3"), ",");
  for (count = 0; name && atoi(name) >= 0 && atoi(name) < total; name = strtok(0, ",")) visible[count++] = all[atoi(name)];
  return count ? 0 : 100;
}
int cuDeviceGetCount(int *answer) { *answer = count; return 0; }
int cuDeviceGet(int *device, int position) { *device = position; return 0; }
int cuDeviceGetAttribute(int *answer, int attribute, int device) {
  *answer = attribute == 75 ? visible[device] / 10 : visible[device] % 10;
  return 0;
}
int cuGetErrorName(int error, const char **name) { *name = "error"; return 0; }
"#;

impl Project {
    /// Puts the stand-in before any real driver. It does not work until [`Project::plug_in`] is called.
    pub fn install_driver(&mut self) {
        let folder = self.outside("driver");
        let gpus = format!("-DGPUS={:?}", self.outside("home/gpus"));
        tools::compile_c(DRIVER, &folder.join("libcuda.so.1"), &["-shared", "-fPIC", &gpus]);
        self.set("LD_LIBRARY_PATH", folder);
    }

    /// Takes compute capabilities such as `86 90`.
    pub fn plug_in(&self, gpus: &str) {
        self.write(self.outside("home/gpus"), gpus);
    }
}
