#pragma once

#include "math/float_bits.h"

// The calendar parts of a time, which is in seconds since 1970 began in UTC.
namespace hornbeam {

constexpr int kCalendarParts = 5;
constexpr const char* kCalendarPartNames[kCalendarParts] = {"hour", "weekday", "day", "month",
                                                            "day of year"};

// Beyond this, about the year 3000, float32 is too coarse for hours.
constexpr float kLatestTime = 0x1p35F;

HB_PORTABLE int64_t floor_div(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

HB_PORTABLE int64_t hours_until(double seconds) {
  return floor_div(static_cast<int64_t>(__builtin_floor(seconds)), 3600);
}

// float32 may round the start of an hour down, so a value stands for the latest time that it can
// be.
HB_PORTABLE int64_t hours_until_rounded(float seconds) {
  const auto power_of_two = bits_as<float>(bits_as<uint32_t>(seconds) & 0x7f800000U);
  return hours_until(double{seconds} + double{power_of_two} * 0x1p-24);
}

// `part` is a position in kCalendarPartNames. Monday is 0, and days and months count from 1.
HB_PORTABLE float calendar_part(float seconds, int32_t part) {
  if (!(seconds > -kLatestTime && seconds < kLatestTime)) return missing_value();
  const int64_t hours = hours_until_rounded(seconds);
  const int64_t days = floor_div(hours, 24);
  // Counted from 1 March of the year 0, a leap day is the last of its year, and of each cycle.
  auto rest = static_cast<int32_t>(days + 719'468) % 146'097;
  const int32_t weekday = (rest + 2) % 7;
  const int32_t century = lesser(rest / 36'524, 3);
  rest -= century * 36'524;
  const int32_t quadrennium = rest / 1461;
  rest %= 1461;
  const int32_t year = lesser(rest / 365, 3);
  rest -= year * 365;
  const int32_t month = (5 * rest + 2) / 153;  // from March on, five months always take 153 days
  const bool follows_leap_day = year == 0 && (quadrennium > 0 || century == 0);
  const int32_t parts[kCalendarParts] = {
      static_cast<int32_t>(hours - 24 * days), weekday, rest - (153 * month + 2) / 5 + 1,
      (month + 2) % 12 + 1, month >= 10 ? rest - 305 : rest + (follows_leap_day ? 61 : 60)};
  return static_cast<float>(parts[part]);
}

}  // namespace hornbeam
