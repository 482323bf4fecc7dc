// Stands in for Chaos Mesh's helper, which is not in its Go module: `nsexec -n NAMESPACE -- COMMAND…`.
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **words) {
  if (count < 5 || strcmp(words[1], "-n") != 0 || strcmp(words[3], "--") != 0) {
    fputs("this nsexec enters a network namespace, and no other\n", stderr);
    return 2;
  }
  if (setns(open(words[2], O_RDONLY | O_CLOEXEC), CLONE_NEWNET) == 0) {
    execvp(words[4], words + 4);
  }
  perror("nsexec");
  return 1;
}
