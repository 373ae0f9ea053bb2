/* wcsftime as glibc has it: years are not padded, flags and widths apply everywhere, and the unknown is copied. */
#define _GNU_SOURCE
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

enum { FIELD = 128 };

/* Writes one conversion with its usual padding. Returns 0 if there is no such conversion. */
static int convert(char field[FIELD], wchar_t letter, const struct tm *time) {
    long long year = time->tm_year + 1900LL;
    char format[] = {'%', letter, 0}, part[FIELD];
    switch (letter) {
    case 'Y': return snprintf(field, FIELD, "%lld", year);
    case 'C': return snprintf(field, FIELD, "%lld", year / 100 - (year % 100 < 0));
    case 'F': return snprintf(field, FIELD, "%lld-%02d-%02d", year, time->tm_mon + 1, time->tm_mday);
    case 'k': return snprintf(field, FIELD, "%2d", time->tm_hour);
    case 'l': return snprintf(field, FIELD, "%2d", (time->tm_hour + 11) % 12 + 1);
    case 'P': return snprintf(field, FIELD, "%s", time->tm_hour < 12 ? "am" : "pm");
    case 's': return snprintf(field, FIELD, "%lld", (long long)mktime((struct tm[]){*time}));
    case 'G':
        strftime(part, FIELD, format, time);
        return snprintf(field, FIELD, "%lld", atoll(part));
    case 'c':
        strftime(part, FIELD, "%a %b %e %T", time);
        return snprintf(field, FIELD, "%s %lld", part, year);
    case 'Z': {
        const char *zone = time->tm_zone;
        if (!zone || !*zone) {
            tzset();
            zone = time->tm_isdst < 0 ? "" : tzname[time->tm_isdst > 0 && *tzname[1]];
        }
        snprintf(field, FIELD, "%s", zone);
        return 1;
    }
    }
    if (!letter || !wcschr(L"aAbBdDeghHIjmMnprRStTuUVwWxXyz%", letter)) return 0;
    field[strftime(field, FIELD, format, time)] = 0;
    return 1;
}

size_t wcsftime(wchar_t *restrict out, size_t room, const wchar_t *restrict format, const struct tm *restrict time) {
    size_t length = 0;
#define PUT(character) do { if (length + 1 >= room) return 0; out[length++] = (character); } while (0)
    while (*format) {
        const wchar_t *start = format++;
        if (*start != '%') {
            PUT(*start);
            continue;
        }
        wchar_t pad = 0, letter_case = 0;
        for (; *format && wcschr(L"-_0^#", *format); format++) *(wcschr(L"^#", *format) ? &letter_case : &pad) = *format;
        size_t width = 0;
        for (; *format >= '0' && *format <= '9' && width < room; format++) width = width * 10 + *format - '0';
        if (*format == 'E' || *format == 'O') format++;
        wchar_t letter = *format;
        if (letter) format++;

        char field[FIELD], *text = field;
        if (!convert(field, letter, time)) {
            while (start < format) PUT(*start++);
            continue;
        }
        wchar_t filler = ' ';
        if (wcschr(L"CdegGHIjklmMsSuUVwWyY", letter)) {
            if (pad != '-' && width < strlen(field)) width = strlen(field);
            while ((*text == '0' || *text == ' ') && text[1]) text++;
            if (!pad && !wcschr(L"ekl", letter)) filler = '0';
        }
        if (pad == '0') filler = '0';
        for (size_t used = strlen(text); used < width; used++) PUT(filler);
        int lower = letter_case == '#' && (letter == 'p' || letter == 'Z');
        for (; *text; text++) PUT(lower ? tolower(*text) : letter_case ? toupper(*text) : (unsigned char)*text);
    }
    if (room) out[length] = 0;
    return length;
}
