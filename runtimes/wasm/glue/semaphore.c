/* Named semaphores for multiprocessing. Processes share no memory here, so each is a FIFO holding a byte a unit. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DESCRIPTOR(semaphore) (*(int *)(semaphore))

static char *path_of(const char *name, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "/dev/shm/sem.%s", name + (*name == '/'));
    return path;
}

/* What a FIFO is sure to hold. multiprocessing is told the same as SEM_VALUE_MAX. */
enum { MOST_UNITS = 32767 };

sem_t *fifo_sem_open(const char *name, int flags, ...) {
    char path[PATH_MAX];
    unsigned units = 0;
    path_of(name, path);
    if (flags & O_CREAT) {
        va_list rest;
        va_start(rest, flags);
        mode_t mode = va_arg(rest, mode_t);
        units = va_arg(rest, unsigned);
        va_end(rest);
        if (units > MOST_UNITS) return errno = EINVAL, SEM_FAILED;
        if (mkfifo(path, mode)) return SEM_FAILED;
    }
    static const char zeros[MOST_UNITS];
    int descriptor = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) return SEM_FAILED;
    sem_t *semaphore = write(descriptor, zeros, units) == units ? malloc(sizeof *semaphore) : SEM_FAILED;
    if (semaphore) DESCRIPTOR(semaphore) = descriptor;
    else close(descriptor);
    return semaphore;
}

int fifo_sem_close(sem_t *semaphore) {
    int descriptor = DESCRIPTOR(semaphore);
    free(semaphore);
    return close(descriptor);
}

int fifo_sem_unlink(const char *name) { return unlink(path_of(name, (char[PATH_MAX]){0})); }
int fifo_sem_getvalue(sem_t *semaphore, int *units) { return ioctl(DESCRIPTOR(semaphore), FIONREAD, units); }
int fifo_sem_post(sem_t *semaphore) { return write(DESCRIPTOR(semaphore), "", 1) == 1 ? 0 : -1; }
int fifo_sem_trywait(sem_t *semaphore) { return read(DESCRIPTOR(semaphore), &(char){0}, 1) == 1 ? 0 : -1; }

int fifo_sem_timedwait(sem_t *semaphore, const struct timespec *deadline) {
    while (fifo_sem_trywait(semaphore)) {
        if (errno != EAGAIN) return -1;
        struct timespec left;
        if (deadline) {
            clock_gettime(CLOCK_REALTIME, &left);
            left.tv_sec = deadline->tv_sec - left.tv_sec;
            left.tv_nsec = deadline->tv_nsec - left.tv_nsec;
            if (left.tv_nsec < 0) left.tv_sec--, left.tv_nsec += 1000000000;
            if (left.tv_sec < 0) return errno = ETIMEDOUT, -1;
        }
        if (ppoll(&(struct pollfd){DESCRIPTOR(semaphore), POLLIN}, 1, deadline ? &left : NULL, NULL) < 0) return -1;
    }
    return 0;
}

int fifo_sem_wait(sem_t *semaphore) { return fifo_sem_timedwait(semaphore, NULL); }
